"""The process that `local` starts: it serves a GGUF file on loopback, prints its address, and ends with the run.

Its arguments are the file's path and the context window in tokens.
"""

import os
import sys

import xllamacpp

if __name__ == "__main__":
    params = xllamacpp.CommonParams()
    params.model.path = sys.argv[1]
    params.n_ctx = int(sys.argv[2])
    params.hostnames = ["127.0.0.1"]
    params.port = 0  # any that is free
    params.api_keys = [os.environ["COEVO_LLAMA_KEY"]]
    params.n_parallel = 1
    params.ui = False
    server = xllamacpp.Server(params)
    print(f"\n{server.listening_address}", flush=True)
    sys.stdin.read()  # returns when the run's end of the pipe closes
    os._exit(0)
