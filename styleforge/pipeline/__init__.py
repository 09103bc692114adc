"""Files to files: a picture, a batch or a clip is read, painted and written.

`ImagePipeline` defines the painting, with its controls. `batch`, `clip`, `sheet` and `spool`
schedule it.
"""
