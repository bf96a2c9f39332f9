"""The files of an evaluation, which the command and the bundles write alike."""
