import json
import os
import subprocess
from pathlib import Path

import numpy as np
from real_model import run_guide

PROMPT = "When Mary and John went to the store, John gave a drink to"
TEXTS = [
    "Strides aren't magic: they're multiplications!",
    "  two  spaces,\n\n\ta tab and a tail  ",
    "In 2024, 1,024.5 e-mails cost $3 ('tis 'so').",
    "Größe, 東京, naïve ⛄🙂",
]


def assert_same(kernel, model, tolerances):
    script = Path(__file__).with_name("model_guides.py")
    subprocess.run([os.environ["TORCH_PYTHON"], script, model, kernel.folder], check=True)
    ours, theirs = (np.load(kernel.folder / f"{side}.npz") for side in ["ours", "theirs"])
    assert set(theirs) == set(tolerances)
    for name, tolerance in tolerances.items():
        print(name, "differs by at most", abs(ours[name] - theirs[name]).max())
        np.testing.assert_allclose(ours[name], theirs[name], rtol=0, atol=tolerance, err_msg=name)


def test_gpt2_computes_what_transformers_does(kernel):
    run_guide(kernel, "gpt-2")
    (kernel.folder / "texts.json").write_text(json.dumps([PROMPT, *TEXTS]))
    kernel.run(f"""
        let tokens = {json.dumps(TEXTS, ensure_ascii=False)}.map(|text| tokenizer.encode(text)).concat();
        let mut ours = NamedTensors::from_iter([("lens", &lens), ("attention", &seen["h.9.attn.weights"])]);
        ours.extend([("tokens", Tensor::new(&tokens)), ("written", Tensor::new(&written)), ("logits", gpt.logits(&states))]);
        ours.save("ours.npz")?;
    """)
    assert_same(kernel, "gpt2", {"tokens": 0, "written": 0, "logits": 1e-3, "attention": 1e-4, "lens": 1e-4})


def test_the_resnet_trains_as_in_pytorch_and_resumes_with_the_same_bits(kernel):
    assert "true" in run_guide(kernel, "fine-tuning-a-resnet")
    kernel.run("""
        let imagenet = ResNet::new(1000);
        imagenet.load_state_dict(&pretrained)?;
        imagenet.eval();
        let (net, mut optimiser) = start();
        net.load_state_dict_partial(&pretrained)?;

        let (random, rows) = (get_rng_state(), Tensor::arange(48));
        let order = [0, 1].map(|_| nn::batches([&rows], 48).shuffled().next().unwrap()[0].clone());
        let mut given = NamedTensors::from_iter([("images", &images), ("labels", &labels), ("order", &Tensor::cat(&order, 0))]);
        given.insert_all("fc", &net.fc.state_dict());
        given.save("run.safetensors")?;

        set_rng_state(&random);
        let losses = Tensor::new(run(&net, &mut optimiser, &train, 0..2));
        let scores = imagenet.forward(&images.slice(s![..4]));
        Tensor::save_multi([("imagenet", &scores), ("losses", &losses), ("running_var", &net.layer3[1].bn2.running_var)], "ours.npz")?;
    """)
    assert_same(kernel, "resnet", {"imagenet": 1e-3, "losses": 2e-3, "running_var": 1e-4})


def test_a_profile_and_a_graph_name_cells_and_variables(kernel):
    kernel.run(
        "let w = Tensor::ones([4, 3]).with_grad();\nfn flat(x: &Tensor) -> Tensor {\n    x.t().flatten()\n}"
    )
    shown = kernel.run("profile(|| flat(&w).exp())").data
    for form in ["text/plain", "text/html"]:
        assert "cell [1]:3:11" in shown[form] and "cell [2]:1:21" in shown[form]
    assert "1  w " in kernel.run("flat(&w).exp().graph()").result
