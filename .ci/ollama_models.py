"""Build test models from Hugging Face weights in a running Ollama, unless it has them.

usage: ollama_models.py URL NAME...
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import ollama

WEIGHTS = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")

# Ollama learns from the template that a model takes tools, and how its calls are marked.
CHATML_WITH_TOOLS = """\
{{- if or .System .Tools }}<|im_start|>system
{{ .System }}
{{- if .Tools }}

You have access to the following tools:
<tools>[{{ range .Tools }}{{ . }}{{ end }}]</tools>
Answer with calls only, in this form:
<tool_call>[{"name": "tool_name", "arguments": {"argument": "value"}}]</tool_call>
{{- end }}<|im_end|>
{{ end }}
{{- range .Messages }}
{{- if eq .Role "assistant" }}<|im_start|>assistant
{{ .Content }}
{{- if .ToolCalls }}<tool_call>[
{{- range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end -}}
]</tool_call>{{ end }}<|im_end|>
{{ else if ne .Role "system" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ end }}
{{- end }}<|im_start|>assistant
"""


@dataclass(frozen=True)
class Recipe:
    repository: str
    chat: bool = True
    threads: int | None = None


# The test models use one thread: other tests share the cores, and a request to /v1 cannot say so.
RECIPES = {
    "smollm2-360m": Recipe("HuggingFaceTB/SmolLM2-360M-Instruct", threads=1),
    "smollm2-1.7b": Recipe("HuggingFaceTB/SmolLM2-1.7B-Instruct"),
    "all-minilm": Recipe("sentence-transformers/all-MiniLM-L6-v2", chat=False, threads=1),
}


def build(client: ollama.Client, name: str, recipe: Recipe) -> None:
    from huggingface_hub import hf_hub_download

    names = WEIGHTS if recipe.chat else (*WEIGHTS, "modules.json", "1_Pooling/config.json")
    files = {file: client.create_blob(Path(hf_hub_download(recipe.repository, file))) for file in names}
    parameters = {"num_thread": recipe.threads} if recipe.threads else {}
    if recipe.chat:
        parameters |= {"stop": ["<|im_start|>", "<|im_end|>"]}
        client.create(name, files=files, quantize="q8_0", template=CHATML_WITH_TOOLS, parameters=parameters)
    else:
        client.create(name, files=files, parameters=parameters)


def main(url: str, names: list[str]) -> None:
    if unknown := sorted(set(names) - set(RECIPES)):
        sys.exit(f"No recipe for {', '.join(unknown)}. Known: {', '.join(RECIPES)}.")
    client = ollama.Client(url)
    present = {model.model for model in client.list().models}
    for name in names:
        if f"{name}:latest" not in present:
            print(f"Building {name}", file=sys.stderr)
            build(client, name, RECIPES[name])


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
