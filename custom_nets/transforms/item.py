"""The dictionary that MONAI passes from transform to transform.

| Key | Added by | Value |
|---|---|---|
| `image` | the data set | a path; after `ReadImaged` a `RetinalImage`; after `CropToFieldd` the network's input |
| `label` | the data set | a path; after `ReadLabeld` a (classes, height, width) tensor |
| `field_detector` | the caller, optionally | the image's `FieldDetector`, which `CropToFieldd` consumes |
| `field_of_view`, `geometry` | `CropToFieldd` | `FieldOfView`, `CropGeometry` |
| `fov_mask` | `CropToFieldd` | the field's mask at network resolution |
| `pred` | the evaluator | logits; after `RestoreToInputd` the mask, as MONAI Label requires |
| `probability`, `classes`, `image_fov_mask` | `RestoreToInputd` | at the image's size |
| `scores`, `pair` | `Scored` | scores by name, `EvaluationPair` |

Bundles can add any key and transform, so the type is open. `retina_vessels.inference` converts it to typed values.
"""

from typing import Any

type Item = dict[str, Any]
