"""Commands on JSON documents, as valkey-json has them."""
