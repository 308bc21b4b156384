"""One module a verb: its options, its result, and a few calls into the layers below."""
