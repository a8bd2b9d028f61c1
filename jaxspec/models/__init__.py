"""The `Model` interface, its kinds, and the folder that stores one."""
