"""Each parameter's type, default, allowed values and description, declared once.

`common.py`, `adaboost.py` and `gradient.py` hold the declarations. An estimator's `__init__`, its
checks and its docstring are drawn from them, as are the command line's options and the tables of
`docs/parameters.md`. A new parameter is one field of a group; then run
`python docs/update_parameters.py`. A new estimator needs a group, here in `GROUPS`, and the
decorator `with_parameters`.

`stagewise --help` imports this package, so it must not import the engine.
"""

from stagewise.estimators.parameters.adaboost import AdaBoostParameters
from stagewise.estimators.parameters.common import ClassParameters, CommonParameters
from stagewise.estimators.parameters.declaring import Group, groups_of
from stagewise.estimators.parameters.gradient import (
    GradientClassifierParameters,
    GradientParameters,
    GradientRegressorParameters,
    RankerParameters,
    SurvivalParameters,
)

# In the order of the documentation.
GROUPS: list[Group] = groups_of(
    CommonParameters,
    ClassParameters,
    GradientParameters,
    GradientClassifierParameters,
    GradientRegressorParameters,
    RankerParameters,
    SurvivalParameters,
    AdaBoostParameters,
)
