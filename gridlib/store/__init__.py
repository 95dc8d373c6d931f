"""Every file name and format of the output folder. docs/store.md describes them."""
