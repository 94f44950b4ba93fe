"""The same model from `nn.Transformer`, in a plain loop. It takes padded rows and packed ones."""

import torch
from timing import DROPOUT, PAD, SMOOTHING, START, Clock, read_job
from torch import nn
from torch.nn import functional

job = read_job()


class Translator(nn.Module):
    def __init__(self):
        super().__init__()
        width = job.hidden_dim
        self.embedding = nn.Embedding(job.vocab_size, width)
        nn.init.normal_(self.embedding.weight, std=width**-0.5)
        self.dropout = nn.Dropout(DROPOUT)
        self.transformer = nn.Transformer(
            width,
            job.num_heads,
            job.num_layers,
            job.num_layers,
            job.intermediate_dim,
            DROPOUT,
            batch_first=True,
            norm_first=True,
        )
        # Ours drops nothing inside attention or the feed-forward network, so neither does this.
        for module in list(self.transformer.modules()):
            if isinstance(module, nn.MultiheadAttention):
                module.dropout = 0.0
            elif isinstance(module, nn.TransformerEncoderLayer | nn.TransformerDecoderLayer):
                module.dropout = nn.Identity()
        angles = torch.arange(1024)[:, None] * 10_000 ** (-torch.arange(0, width, 2) / width)
        self.sinusoids = torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)

    def embed(self, ids, positions):
        rows = self.sinusoids[: ids.shape[1]] if positions is None else self.sinusoids[positions]
        return self.dropout(self.embedding(ids) * job.hidden_dim**0.5 + rows)

    def forward(self, source, target, source_positions, target_positions):
        """Returns the loss. Only real tokens reach the output layer."""
        shifted = functional.pad(target[:, :-1], (1, 0), value=START)
        later = torch.ones(target.shape[1], target.shape[1], dtype=torch.bool).triu(1)
        if target_positions is None:
            padding = source == PAD
            masks = dict(src_key_padding_mask=padding, memory_key_padding_mask=padding)
            masks |= dict(tgt_mask=later, tgt_is_causal=True)
        else:
            shifted = shifted.masked_fill(target_positions == 0, START)
            s, t = ((each == 0).cumsum(1) for each in (source_positions, target_positions))
            masks = dict(src_mask=bias(apart(s, s)), memory_mask=bias(apart(t, s)))
            masks |= dict(tgt_mask=bias(apart(t, t) | later), tgt_is_causal=False)
        features = self.transformer(
            self.embed(source, source_positions), self.embed(shifted, target_positions), **masks
        )
        real = target != PAD
        logits = functional.linear(features[real], self.embedding.weight)
        return functional.cross_entropy(logits, target[real], label_smoothing=SMOOTHING)


def apart(queries, keys):
    return queries[:, :, None] != keys[:, None, :]


def bias(hidden):
    """Made once for all layers, in the form that attention adds."""
    return (hidden * -1e9).repeat_interleave(job.num_heads, dim=0)


torch.set_num_threads(job.cores)
torch.set_flush_denormal(True)
model = Translator()
optimizer = torch.optim.Adam(model.parameters(), 1e-4, betas=(0.9, 0.98), eps=1e-9, fused=True)
clock = Clock(job, [batch[1] for batch in job.batches])
for batch in job.batches:
    with torch.autocast("cpu", torch.bfloat16, enabled=job.precision == "bfloat16"):
        loss = model(*(None if each is None else torch.from_numpy(each) for each in batch))
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
    optimizer.step()
    clock.tick(loss.detach())
