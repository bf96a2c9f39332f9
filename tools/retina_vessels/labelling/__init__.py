"""The MONAI Label app. All but `environment` and `image_ids` need the server's own environment."""
