"""The `authors` and `copyright` keys of a bundle's metadata."""

PROJECT_ATTRIBUTION = {
    "authors": "The retina-vessels maintainers",
    "copyright": "Copyright (c) the retina-vessels maintainers; Apache-2.0",
}


def make_attribution(author: str | None) -> dict[str, str]:
    """Return the attribution of a bundle from `new`, which derives from this project's configs and weights."""
    holder = author or "the bundle's authors"
    return {
        "authors": author or "Not stated",
        "copyright": f"Copyright (c) {holder}; derived from retina-vessels, Apache-2.0",
    }
