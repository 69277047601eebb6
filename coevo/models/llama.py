"""The process that serves a GGUF file on loopback until the run ends."""

import os
import sys

import xllamacpp

if __name__ == "__main__":
    params = xllamacpp.CommonParams()
    params.model.path, params.n_ctx = sys.argv[1], int(sys.argv[2])
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [os.environ["COEVO_LLAMA_KEY"]]
    params.n_parallel, params.ui = 1, False
    server = xllamacpp.Server(params)
    print(f"\n{server.listening_address}", flush=True)
    sys.stdin.read()
    os._exit(0)
