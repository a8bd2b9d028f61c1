"""One module a command, each with a public function that joins the parts below."""
