"""Records a model as its function runs, for the native module to replay."""
