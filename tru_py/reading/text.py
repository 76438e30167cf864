"""From text files to a corpus."""

import tempfile

from tru_py.core.errors import TruError
from tru_py.core.progress import stage
from tru_py.core.vocabulary import Vocabulary
from tru_py.reading.documents import read_documents
from tru_py.reading.request import Input, Reading
from tru_py.reading.sources import Found
from tru_py.tokenizing import encoding
from tru_py.tokenizing.borrowing import borrowed_vocabulary
from tru_py.tokenizing.spool import Spool


def read_text(found: Found, reading: Reading, vocabulary: Vocabulary | None = None) -> Input:
    """The corpus in some files, in the tokens of `vocabulary` or else of the tokenizer asked for."""
    name = reading.tokenizer or "bpe"
    if vocabulary is None and name not in ("bpe", "word"):
        vocabulary = borrowed_vocabulary(name)
    try:
        with tempfile.SpooledTemporaryFile(encoding.IN_MEMORY) as file:
            spool = Spool(file)
            with stage("read"):
                notes = read_documents(found, reading, spool)
            corpus, documents = encoding.encode_spool(spool, name, vocabulary)
    except OSError as error:
        folder = tempfile.gettempdir()
        raise TruError(f"cannot write a scratch file in {folder}: {error.strerror}; set TMPDIR") from error
    counts = {"documents": documents, "bytes": spool.size - spool.closings, "tokens": len(corpus.ids)}
    return Input("text", corpus, spool.digest(), counts, notes)
