import json

import pytest
from tokenizers import Tokenizer as Backend
from tokenizers import models, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from sampling.checkpoints import Checkpoint
from sampling.errors import SetupError
from sampling.tokenizer import Tokenizer


def tokenizer_that_adds_a_start_token(folder, template):
    backend = Backend(models.WordLevel({"<s>": 0, "</s>": 1, "<end>": 2, "hi": 3}, unk_token="hi"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    backend.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    wrapped = PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", chat_template=template
    )
    wrapped.save_pretrained(folder)
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [2]}))
    return Tokenizer(Checkpoint(str(folder)))


def test_a_prompt_has_exactly_one_start_token(tmp_path):
    tokenizer = tokenizer_that_adds_a_start_token(tmp_path, "{{ bos_token }} {{ messages[0].content }}")
    assert tokenizer.encode("hi") == tokenizer.encode_chat("hi") == (0, 3)


def test_every_end_token_that_the_files_name_counts(tmp_path):
    tokenizer = tokenizer_that_adds_a_start_token(tmp_path, None)
    assert tokenizer.end_tokens == (1, 2)
    assert tokenizer.decode((3, 2)) == "hi"
    with pytest.raises(SetupError, match="few_shot"):
        tokenizer.encode_chat("hi")
