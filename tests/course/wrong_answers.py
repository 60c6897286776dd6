"""Typical attempts at each exercise, by lesson and number, with a part of the verdict that each must get.

An attempt stands in for `let answer = TODO;`. One with no `let answer` is the expression alone.
"""

CORRECT = "correct"
COPY = "they are a copy"
TYPED = "not for another"

ATTEMPTS: dict[str, list[dict[str, str]]] = {
    "00": [
        {"15": "divide to an integer", "24": "stops before its end", "13": "each n"},
        {"&x * &x": "square alone", "[2, 6, 12]": TYPED, "x.square() + x": CORRECT},
        {"a == b": "whole tensors", "a.eq(&b)": "Count them", "3": TYPED},
    ],
    "01": [
        {
            "[5, 3, 2]": "That is the shape",
            "[1, 5, 15]": "column-major",
            "[30, 6, 2]": "its own axis",
            "[2, 1]": "a list of 2, and should be a list of 3",
            "(6, 2, 1)": CORRECT,
            "&Tensor::zeros([5, 3, 2]).strides()": CORRECT,
        },
        {"3 * 5 + 3 + 2": "not its size", "22": "from 0", "[18, 2, 1]": "should be a single value"},
        {
            "m.reshape([2, 6])": "yours has 6",
            "m.clone().reshape([6, 2])": "not a view",
            "m.reshape([6, 2]).slice(s![..2])": "all twelve",
            "[2, 1]": "not a view",
        },
    ],
    "02": [
        {"[[0, 4], [15, 19]]": COPY, "grid.slice(s![..;2, ..;2])": "first index to the last"},
        {"12": "step plays no part", "9": "How long is a row"},
        {
            "grid.slice(s![-1]).fill_(0); let answer = grid.clone();": "wrote to grid itself",
            "grid.slice(s![-1]).fill_(0); let answer = grid;": "wrote to grid itself",
            "grid.clone().slice(s![-1]).fill_(0); let answer = grid.clone();": "another copy",
            "grid.clone().slice(s![-1]).fill_(0)": "the row alone",
        },
    ],
    "03": [
        {"[6, 3, 1]": "of a reshape", "[4, 2, 3]": "the new shape", "[4, 1, 12]": "comes first"},
        {
            "tokens.reshape([2, 3, 2])": "mixes the tokens up",
            "tokens.reshape([3, 2, 2])": "Now reorder",
            "tokens.reshape([3, 2, 2]).transpose(0, 1).contiguous()": COPY,
        },
    ],
    "04": [
        {"[true, false, false]": "need not be contiguous", "[true, true, true]": "outer stride is 6"},
        {
            "m.t().contiguous()": "undo it",
            "m.t().t()": "has to be contiguous",
            "m.as_strided([3, 4], [1, 3], 0)": "takes a copy",
        },
    ],
    "05": [
        {"[5, 1, 3]": "from the right", "[4, 3]": "a list of 2, and should be a list of 3"},
        {"&row * &row": "has to be a column", "row.unsqueeze(1) * Tensor::new([1, 2, 3, 4])": TYPED},
        {"row.expand([3, 4])": "upright", "row.unsqueeze(1).repeat([1, 3])": COPY},
    ],
    "06": [
        {"m.t().flip(0)": "the other way", "m.t()": "a flip as well", "m.t().flip(1).clone()": COPY},
        {
            "[9.0, 9.0, 8.0]": TYPED,
            "signal.unfold(0, 3, 1).max_dim(-1)": "1 apart",
            "signal.unfold(0, 3, 2).max_dim(0)": "across the windows",
        },
        {
            "m.as_strided([3, 3], [1, 1], 0)": "Which slot holds 20",
            "m.as_strided([3, 3], [1, 1], 2)": "which direction",
            "[[20, 30, 40], [10, 20, 30], [0, 10, 20]]": COPY,
        },
    ],
    "07": [
        {"[3072, 1024, 32, 1]": "contiguous strides", "[3072, 96, 3, 1]": "order of the shape"},
        {
            "frames.reshape([2, 3, 4, 5])": "scrambles",
            "frames.transpose(1, 3)": "height and the width",
            "frames.permute([0, 3, 1, 2]).contiguous()": "nothing needs copying",
        },
    ],
    "08": [
        {"256": "power of two", "129": "hidden leading 1 as well", "2049": "for F16"},
        {
            "(pixels + 100).clamp(0, 255)": "wrapped around",
            "pixels.to(DType::I16) + 100": "past 255",
            "(pixels.to(DType::I16) + 100).clamp(0, 255)": "Convert back",
            "Tensor::new([255u8, 200])": TYPED,
            "pixels.clamp(0, 155) + 100": CORRECT,
        },
        {"(&v * &v).to(DType::F32).sum().sqrt()": "too late", "500": TYPED, "v.norm()": CORRECT},
    ],
    "09": [
        {"[1, 1, 1]": "How often", "15": "should be a list of 3"},
        {
            "(&x * x.sin()).sum().backward(); let answer = x.grad();": CORRECT,
            "x.grad()": "until backward() has run",
            "(&x * x.sin()).sum().backward()": "which is no value",
            "&x * x.sin()": "the function itself",
            "(&x * x.sin()).mean().backward(); let answer = x.grad();": "Take the sum",
            "x.sin() + &x * x.cos()": "let autograd",
            "(&x * x.sin()).sum().gradients([&x]).remove(0)": CORRECT,
        },
        {
            "scores.argmax_dim(1) == labels": "whole tensors",
            "scores.argmax_dim(1).eq(&labels).sum()": "the count",
            "scores.argmax_dim(1).ne(&labels).to(DType::F32).mean()": "share of mistakes",
            "0.8": TYPED,
        },
    ],
    "10": [
        {
            "haystack.eq(f32::NAN).nonzero()": "not even NaN",
            "haystack.isnan().nonzero()": "squeeze",
            "haystack.argmax()": "reading order",
            "(137, 42)": TYPED,
            "haystack.ne(&haystack).nonzero().squeeze()": CORRECT,
        },
        {
            "naive_softmax(&scores)": "still a NaN",
            "naive_softmax(&(&scores - 50.0))": "a shift of its own",
            "naive_softmax(&(&scores / 100.0))": "changed the result",
            "naive_softmax(&scores.clamp(-80, 80))": TYPED,
        },
        {
            "(points.pow(2).sum_dim(1) + 1e-12).sqrt()": CORRECT,
            "points.pow(2).sum_dim(1).clamp(1e-6, 1e6).sqrt()": CORRECT,
            "let answer = (points.pow(2).sum_dim(1) + 1e-8).sqrt(); answer.sum().backward();": CORRECT,
            "let answer = points.pow(2).sum_dim(1).sqrt(); answer.sum().backward();": "exact 0",
            "points.pow(2).sum_dim(1).sqrt() + 1e-8": "come before it",
            "(points.pow(2).sum_dim(1) + 0.01).sqrt()": "off by over",
            "points.pow(2).sum_dim(1)": "the squares",
            "[5, 0, 1]": "from points",
            "Tensor::new([5.0f32, 0.0, 1.0]).with_grad()": "no longer that of the distance",
        },
    ],
    "11": [
        {"256": "How large", "1024 * 4": "removes axis 0", "1024 * 256 * 4": "only its result"},
        {
            "wide.square().sum().to(small)": "never went to the device",
            "Tensor::stack(Vec::from_iter(wide.square().chunk(8, 0).iter()"
            ".map(|piece| piece.to(small).sum())), 0).sum()": "ran on the CPU",
            "wide.chunk(8, 0).iter()"
            ".map(|piece| piece.to(small).square().sum().item::<f32>()).sum::<f32>()": "is on the CPU",
            "Vec::from_iter(wide.chunk(8, 0).iter()"
            ".map(|piece| piece.to(small).square().sum()))": "list of tensors",
            "Tensor::stack(Vec::from_iter(wide.chunk(16, 1).iter()"
            ".map(|piece| piece.to(small).square().sum())), 0).sum()": CORRECT,
        },
    ],
    "12": [
        {"500": "one stream", "300": "copies end then", "230": "set the pace"},
        {
            "losses.into_iter().map(|loss| loss.item::<f32>()).sum::<f32>() / 4.0": "4 downloads",
            "Tensor::stack(&losses, 0).mean()": "still on the device",
            "2.5": TYPED,
            "Tensor::stack(losses, 0).mean().item::<f32>()": CORRECT,
        },
    ],
    "13": [
        {"[true, true, false]": "look for one", "[false, true, true]": "swapped them"},
        {
            "x.index(&x.lt(0)).fill_(0); let answer = x;": "go to a copy",
            "x.clamp(0, 100)": "Write to x itself",
        },
        {
            "image.reshape([2, 3, 2, 2])": "piece of one line",
            'image.rearrange("(y r) (x c) -> r c y x", [("y", 2), ("x", 2)])': "outer axis comes first",
            "image.unfold(0, 2, 2).unfold(1, 2, 2)": CORRECT,
        },
    ],
    "14": [
        {"[4, 2, 32]": "fetched whole", "[4, 2, 64]": "every line of the row", "[1, 1, 64]": "64 bytes"},
        {
            "images.permute([0, 3, 1, 2]).reshape([2, -1]).sum_dim(1)": "still a copy",
            "images.sum()": "Each image has one sum",
            "images.reshape([2, -1]).sum_dim(1)": CORRECT,
            "images.permute([0, 3, 1, 2]).sum_dim([1, 2, 3])": CORRECT,
        },
    ],
}
