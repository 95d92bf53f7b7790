"""The demo project: two weeks of an invented shop's traffic, with planted stories."""
