"""`make accuracy`: radio-map beside its peers, on data that other people measured."""
