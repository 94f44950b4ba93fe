"""What Transformers computes with Whisper. It runs in an environment of its own, with PyTorch.

It takes the path of a JSON list of jobs. A job has a `checkpoint`, an .npz file of `clips`, the
`ids` that the decoder is given, and an .npz file `out` for features and logits. It may have:

    make       a configuration and generation settings: first save such a model, at random
    languages  one for each clip: add its greedy text without timestamps
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import transformers


def run(checkpoint, clips, ids, out, make=None, languages=None):
    if make:
        make_checkpoint(checkpoint, **make)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(checkpoint).float().eval()
    config = model.config
    extractor = transformers.WhisperFeatureExtractor(
        config.num_mel_bins, chunk_length=config.max_source_positions // 50
    )
    features = extractor(list(np.load(clips).values()), sampling_rate=16_000, return_tensors="pt")
    tokenizer = languages and transformers.AutoTokenizer.from_pretrained(checkpoint)
    logits, texts = [], []
    for i, row in enumerate(features.input_features.split(1)):
        memory = {"encoder_outputs": model.model.encoder(row)}
        logits.append(model(**memory, decoder_input_ids=torch.tensor([ids])).logits[0])
        if languages:
            found = model.generate(**memory, language=languages[i], task="transcribe", num_beams=1)
            text = tokenizer.decode(
                found[0], skip_special_tokens=True, clean_up_tokenization_spaces=False
            )
            texts.append(text.strip())
    np.savez(out, features=features.input_features.mT, logits=torch.stack(logits), texts=texts)


def make_checkpoint(folder, config, generation, dtype="float32"):
    torch.manual_seed(0)
    model = transformers.WhisperForConditionalGeneration(transformers.WhisperConfig(**config))
    for weight in model.parameters():  # fresh biases and gains would hide mistakes
        weight += 0.2 * torch.randn_like(weight)
    model.to(getattr(torch, dtype)).save_pretrained(folder)
    Path(folder, "generation_config.json").write_text(json.dumps(generation))


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    for job in json.loads(Path(sys.argv[1]).read_text()):
        run(**job)
