import json

import numpy as np
from real_model import reference, run_guide

SENTENCES = [
    "Strides aren't magic: they're multiplications!",
    "Hi",
    "Unbelievably, the archaeopteryx out-flew 1,024 e-mails. " * 4,
    "A snowman \u26c4 is not in the vocabulary.",
]


def test_the_guide_computes_what_transformers_does(kernel):
    run_guide(kernel)
    kernel.run(f"""
        let tokens = batch(&{json.dumps(SENTENCES, ensure_ascii=False)}, &ids);
        let (embeddings, attention) = encode(&weights, &tokens);
        let last = attention[5].select(0, 0);
        Tensor::save_multi([("tokens", &tokens), ("embeddings", &embeddings), ("attention", &last)], "ours.npz")?;
    """)
    ours = np.load(kernel.folder / "ours.npz")
    for name, expected in reference("embed", SENTENCES).items():
        print(name, "differs by at most", abs(ours[name].ravel() - expected).max())
        np.testing.assert_allclose(ours[name].ravel(), expected, rtol=0, atol=1e-4, err_msg=name)
