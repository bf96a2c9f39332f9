from .api import InputError as InputError  # lazy_loader supports only relative imports
from .api import measure as measure
from .api import segment as segment
from .results.result import Result as Result
from .studies.evaluate import evaluate as evaluate
from .studies.frames import read_results as read_results
from .studies.frames import to_dataframe as to_dataframe
from .studies.summarize import Summary as Summary
from .studies.summarize import summarize as summarize
