from .data import ConceptData as ConceptData
from .data import read_concept_data as read_concept_data
from .fitting import adapt_concepts as adapt_concepts
from .fitting import fit_concepts as fit_concepts
from .model import ConceptModel as ConceptModel
from .model import Predictions as Predictions
from .sweeping import sweep_concepts as sweep_concepts
