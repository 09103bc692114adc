"""Files to files: a picture, a batch or a clip is read, prepared, painted, finished and written.

`ImagePipeline` defines the three middle steps. The other modules only schedule them.
"""
