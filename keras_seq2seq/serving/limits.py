"""What one request may ask of the server. `runtime/options.py` has the limits of one text."""

MAX_BODY_BYTES = 2**20  # as it is sent, and again after gzip
MAX_REQUEST_SENTENCES = 4096
MAX_REQUEST_WORK = 2**22  # beam size times length limit, summed over the sentences
CLIENT_SECONDS = 30  # to send a body, or to go on reading an answer

MAX_UPLOAD_BYTES = 100 * 2**20  # of a request with a recording, which waits on disk
SLOWEST_UPLOAD = 50_000  # bytes a second, by which such a body earns more time
LANE_SECONDS = (60, 900)  # a recording waits only for those on its side of each

# A search cannot pause, so these bound how long a request can keep the others waiting.
OPTION_CEILINGS = {"beam_size": 16, "n_best": 16, "min_length": 512, "max_length": 512}
MAX_SUPPRESSED_TOKENS = 32  # each text among them is looked for in the whole vocabulary

# Of a request's own glossary. Each match writes its target term into the source, so without the
# last two a small body could grow to many gigabytes.
MAX_TERM_WORDS = 32  # in a source term
MAX_TERM_CHARACTERS = 200  # in a target term
MAX_TERM_MATCHES = 16_384
