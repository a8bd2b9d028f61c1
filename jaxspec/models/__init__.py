"""The `Model` interface, its kinds, their preprocessing, and the folders that store them."""
