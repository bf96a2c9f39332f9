"""Everything that the bundles' JSON refers to: networks, transforms, losses, metrics and engines."""
