"""A public function for each command, and the steps that several of those share."""
