"""The rules by which a record changes. Only `decide` may reach them."""
