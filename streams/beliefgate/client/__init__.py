"""The Python interface: `Gate`, written once over an embedded or a cluster back end."""
