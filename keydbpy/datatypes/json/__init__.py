"""JSON documents, held and edited as compact text."""
