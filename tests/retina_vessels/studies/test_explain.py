import torch
from helpers import save_image
from monai.bundle import ConfigParser

from custom_nets.networks.weights import load_weights
from retina_vessels.studies.explain import explain


def test_grad_cam_matches_its_definition(repository_root, tmp_path, photograph):
    (overlay := tmp_path / "small.json").write_text('{"diameter": 256}')
    maps = explain(save_image(tmp_path / "a.png", photograph), tmp_path, "vfgsnet_fundus", overlays=(str(overlay),))
    parser, activations = ConfigParser(), []
    parser.read_config([repository_root / "bundles/vfgsnet_fundus/configs/inference.json", overlay])
    network = load_weights(
        parser.get_parsed_content("network_def"), repository_root / "bundles/vfgsnet_fundus/models/model.pt"
    ).eval()
    network.vfca.register_forward_hook(lambda *call: activations.append(call[-1]))
    logits = network(parser.get_parsed_content("preprocessing")({"image": tmp_path / "a.png"})["image"][None])
    (gradient,) = torch.autograd.grad(logits[logits > 0].sum(), activations)
    expected = (gradient.mean((2, 3), keepdim=True) * activations[0]).sum(1, keepdim=True).relu()
    expected = torch.nn.functional.interpolate(expected, logits.shape[2:], mode="bilinear")[0, 0].detach()
    torch.testing.assert_close(
        torch.from_numpy(maps["Its skip, with VFCA"]), expected / expected.max(), atol=1e-3, rtol=0
    )


def test_fov_gate_is_zero_at_corners(tmp_path, angiogram):
    gate = explain(save_image(tmp_path / "b.png", angiogram), tmp_path, "pgmamba_rossa")["FOV gate"]
    assert gate[0, 0] == 0 < gate[160, 160] < 1
    assert (tmp_path / "routes.png").stat().st_size > 10_000
