"""One folder for each task. Shared code finds them through `judder.registry`, and imports none."""
