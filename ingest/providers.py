"""The one name that a provider is counted and priced under, whatever a record, gateway, span or URL calls it."""

from urllib.parse import urlsplit

from ingest.core.cache import memoised
from ingest.core.limits import LABEL_LENGTH

_DOMAINS = {
    "openai.com": "openai",
    "anthropic.com": "anthropic",
    "googleapis.com": "google",
    "amazonaws.com": "aws",
    "api.aws": "aws",
    "arcee.ai": "arcee",
    "avian.io": "avian",
    "azure.com": "azure",
    "azure-api.net": "azure",
    "baseten.co": "baseten",
    "bigmodel.cn": "zhipuai",
    "cerebras.ai": "cerebras",
    "cohere.ai": "cohere",
    "cohere.com": "cohere",
    "dashscope.aliyuncs.com": "dashscope",
    "dashscope-intl.aliyuncs.com": "dashscope",
    "deepinfra.com": "deepinfra",
    "deepseek.com": "deepseek",
    "doubleword.ai": "doubleword",
    "fireworks.ai": "fireworks",
    "githubcopilot.com": "github-copilot",
    "groq.com": "groq",
    "huggingface.co": "huggingface",
    "meta.ai": "meta",
    "minimax.io": "minimax",
    "minimaxi.com": "minimax",
    "mistral.ai": "mistral",
    "moonshot.ai": "moonshotai",
    "moonshot.cn": "moonshotai",
    "novita.ai": "novita",
    "ollama.com": "ollama",
    "openrouter.ai": "openrouter",
    "ai.cloud.ovh.net": "ovhcloud",
    "perplexity.ai": "perplexity",
    "together.ai": "together",
    "together.xyz": "together",
    "x.ai": "x-ai",
    "z.ai": "zai",
}
# Other spellings, in lower case and less all but letters and digits.
_ALIASES = {
    "anthropic": "anthropictext",
    "aws": "amazon amazonbedrock awsbedrock bedrock bedrockconverse bedrockmantle",
    "azure": "az azureai azureaiinference azureaiopenai azureopenai azuretext microsoftazure",
    "cohere": "coherechat",
    "dashscope": "alibaba alibabacloud",
    "fireworks": "fireworksai",
    "google": "gcp gcpgemini gcpgenai gcpvertexai gemini googleai googleaistudio googlegenai googlegenerativeai "
    "googlegla googlevertex googlevertexai vertex vertexai vertexaibeta",
    "mistral": "mistralai",
    "moonshotai": "moonshot",
    "novita": "novitaai",
    "ollama": "ollamachat",
    "openai": "textcompletionopenai",
    "together": "togetherai",
    "zhipuai": "zhipu",
}


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name))


_NAMES = {_letters(name): name for name in _DOMAINS.values()}
_NAMES |= {alias: name for name, aliases in _ALIASES.items() for alias in aliases.split()}


def _owner(host: str) -> str:
    return next((name for domain, name in _DOMAINS.items() if f".{host}".endswith(f".{domain}")), host)


def provider_named(name: str) -> str:
    """A name that is not known stays as it is, in lower case."""
    name = name.strip().lower()
    return _NAMES.get(_letters(name[:LABEL_LENGTH])) or _owner(name)


@memoised
def provider_of_client(name: str | None) -> str | None:
    """Tracing libraries add the API after a dot, as in `openai.chat`."""
    if not name:
        return None
    whole = name[:LABEL_LENGTH].lower()
    return _NAMES.get(_letters(whole)) or provider_named(whole.partition(".")[0])


@memoised
def provider_at(url: str) -> str:
    try:
        return _owner(urlsplit(url if "//" in url else f"//{url}").hostname or "")
    except ValueError:
        return ""
