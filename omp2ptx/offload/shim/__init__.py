"""The host side: C text that takes the place of each offload directive."""
