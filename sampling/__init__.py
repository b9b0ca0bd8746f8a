"""All that touches a model or a benchmark. torch and vLLM are imported only inside their adapters."""
