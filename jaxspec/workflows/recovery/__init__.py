"""For each kind of model, the way from an object's photographs to strips of its cube."""
