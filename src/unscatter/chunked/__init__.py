"""Images and tables larger than memory, as Dask tasks that run the in-memory code on tiles."""
