"""The functions that a module may call, one file a topic. Importing a file declares them."""
