from . import drifts as drifts
from . import losses as losses
from .accumulators.ballistic import Ballistic as Ballistic
from .accumulators.finishing_time import FinishingTime as FinishingTime
from .accumulators.finishing_time import Logs as Logs
from .data.trials import example_trials as example_trials
from .data.trials import read_trials as read_trials
from .distributions.ballistic import ALBA as ALBA
from .distributions.ballistic import LBA as LBA
from .distributions.races import LastStanding as LastStanding
from .distributions.races import Race as Race
from .errors import InputError as InputError
from .inference.fit import ConvergenceWarning as ConvergenceWarning
from .inference.fit import fit as fit
from .inference.fits import Fits as Fits
from .inference.simulate import make_design as make_design
from .inference.simulate import simulate as simulate
from .model.model import Model as Model
from .rules.decisions import FirstToFinish as FirstToFinish
from .rules.decisions import LastToFinish as LastToFinish
from .rules.groups import all_of as all_of
from .rules.groups import any_of as any_of
from .rules.k_of import k_of as k_of
from .rules.stopping import Contests as Contests

__version__: str
