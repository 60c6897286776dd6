//! GPT-2 small and ResNet-18 with random weights, here and in PyTorch. The ResNet's batch norms are folded away.

use tensorbook::prelude::*;

#[derive(Clone, Copy)]
pub struct Sizes {
    vocabulary: usize,
    width: usize,
    heads: usize,
    layers: usize,
    tokens: usize,
    channels: usize,
    side: usize,
    batch: usize,
}

pub const REAL: Sizes = Sizes {
    vocabulary: 50257,
    width: 768,
    heads: 12,
    layers: 12,
    tokens: 256,
    channels: 64,
    side: 224,
    batch: 8,
};
pub const SMALL: Sizes =
    Sizes { vocabulary: 16, width: 8, heads: 2, layers: 1, tokens: 4, channels: 2, side: 16, batch: 2 };

impl Sizes {
    fn matrices(self) -> Vec<[usize; 2]> {
        let width = self.width;
        let layer = [[3 * width, width], [width, width], [4 * width, width], [width, 4 * width]];
        [vec![[self.vocabulary, width]], layer.repeat(self.layers)].concat()
    }

    fn filters(self) -> Vec<[usize; 4]> {
        let first = self.channels;
        let mut shapes = [vec![[first, 3, 7, 7]], vec![[first, first, 3, 3]; 4]].concat();
        for c in [2 * first, 4 * first, 8 * first] {
            shapes.extend([[c, c / 2, 3, 3], [c, c, 3, 3], [c, c / 2, 1, 1], [c, c, 3, 3], [c, c, 3, 3]]);
        }
        shapes
    }
}

pub struct Models {
    sizes: Sizes,
    pub full: Vec<Tensor>,
    pub halves: Vec<Tensor>,
    pub one: Tensor,
    pub many: Tensor,
    pub convs: Vec<Tensor>,
    pub image: Tensor,
    pub images: Tensor,
}

impl Models {
    pub fn new(sizes: Sizes, device: Device) -> Self {
        let random = |shape: &[usize], scale: f64| (Tensor::randn(shape) * scale).to(device);
        let full: Vec<Tensor> = sizes.matrices().iter().map(|shape| random(shape, 0.02)).collect();
        Self {
            sizes,
            halves: full.iter().map(|weight| weight.to(DType::BF16)).collect(),
            full,
            one: Tensor::arange(1).to(device),
            many: Tensor::arange(sizes.tokens).to(device),
            convs: sizes.filters().iter().map(|shape| random(shape, 0.03).with_grad()).collect(),
            image: random(&[1, 3, sizes.side, sizes.side], 1.0),
            images: random(&[sizes.batch, 3, sizes.side, sizes.side], 1.0),
        }
    }

    pub fn gpt(&self, weights: &[Tensor], ids: &Tensor) -> Tensor {
        let (count, Sizes { width, heads, .. }) = (ids.size(0), self.sizes);
        let norm = |x: &Tensor| x.layer_norm(None, None, 1e-5);
        let future = ids.unsqueeze(0).gt(ids.unsqueeze(1));
        let mut x = ids.embedding(&weights[0]);
        for layer in weights[1..].chunks(4) {
            let packed = norm(&x).linear(&layer[0], None).view([count, 3, heads, width / heads]);
            let [query, key, value] = [0, 1, 2].map(|part| packed.select(1, part).transpose(0, 1));
            let scores = query.matmul(key.transpose(1, 2)) / ((width / heads) as f64).sqrt();
            let mixed = scores.masked_fill(&future, f32::NEG_INFINITY).softmax(-1).matmul(&value);
            x = &x + mixed.transpose(0, 1).reshape([count, width]).linear(&layer[1], None);
            x = &x + norm(&x).linear(&layer[2], None).gelu_tanh().linear(&layer[3], None);
        }
        norm(&x).linear(&weights[0], None)
    }
}

pub fn resnet(convs: &[Tensor], images: &Tensor) -> Tensor {
    let mut filters = convs.iter();
    let mut conv =
        |x: &Tensor, stride: usize, padding: usize| x.conv2d(filters.next().unwrap(), None, stride, padding);
    let mut x = conv(images, 2, 3).relu().max_pool2d_with(3, 2, 1);
    for stride in [1, 1, 2, 1, 2, 1, 2, 1] {
        let inner = conv(&x, stride, 1).relu();
        let residual = conv(&inner, 1, 1);
        x = (residual + if stride == 2 { conv(&x, 2, 0) } else { x }).relu();
    }
    x.mean_dim([2, 3])
}

pub fn train(convs: &[Tensor], images: &Tensor) -> Tensor {
    let loss = resnet(convs, images).mean();
    loss.backward();
    loss
}

/// The same models, in PyTorch's quicker eager forms: fused attention, and images with their channels last.
pub fn python(sizes: Sizes, place: &str) -> String {
    let Sizes { width, heads, tokens, side, batch, .. } = sizes;
    let (matrices, filters) = (sizes.matrices(), sizes.filters());
    format!(
        "
def gpt(weights, ids):
    count, norm, x = len(ids), lambda x: F.layer_norm(x, [{width}]), weights[0][ids]
    for at in range(1, len(weights), 4):
        parts = F.linear(norm(x), weights[at]).view(1, count, 3, {heads}, -1).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(*parts, is_causal=True)
        x = x + F.linear(mixed.transpose(1, 2).reshape(count, {width}), weights[at + 1])
        x = x + F.linear(F.gelu(F.linear(norm(x), weights[at + 2]), approximate='tanh'), weights[at + 3])
    return F.linear(norm(x), weights[0])
def resnet(convs, x):
    filters = iter(convs)
    conv = lambda x, stride, padding: F.conv2d(x, next(filters), None, stride, padding)
    x = F.max_pool2d(conv(x, 2, 3).relu(), 3, 2, 1)
    for stride in [1, 1, 2, 1, 2, 1, 2, 1]:
        x = (conv(conv(x, stride, 1).relu(), 1, 1) + (conv(x, 2, 0) if stride == 2 else x)).relu()
    return x.mean((2, 3))
infer, train = torch.no_grad()(resnet), lambda convs, x: resnet(convs, x).mean().backward()
last = lambda x: x.contiguous(memory_format=torch.channels_last)
full = [make(*shape) * 0.02 for shape in {matrices:?}]
halves = [weight.bfloat16() for weight in full]
one, many = torch.arange(1, device='{place}'), torch.arange({tokens}, device='{place}')
convs = [last(make(*shape) * 0.03).requires_grad_() for shape in {filters:?}]
image, images = last(make(1, 3, {side}, {side})), last(make({batch}, 3, {side}, {side}))
"
    )
}
