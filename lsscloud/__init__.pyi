# Written by scripts/write_stub.py: do not edit.
# ruff: noqa
# fmt: off

from lsscloud.dem.catalogs import catalogs as catalogs
from lsscloud.dem.opening import open_dem as open_dem
from lsscloud.errors import InputError as InputError, LsscloudError as LsscloudError
from lsscloud.layers.classes import ClassRule as ClassRule
from lsscloud.layers.protocol import Key as Key, Layer as Layer, Producer as Producer, Product as Product, Site as Site
from lsscloud.models.protocol import Model as Model
from lsscloud.models.trained.files import open_model as open_model
from lsscloud.workflow.demo import demo as demo
from lsscloud.workflow.evaluating import evaluate as evaluate
from lsscloud.workflow.exporting import export as export
from lsscloud.workflow.fitting import fit as fit
from lsscloud.workflow.mapping import map_susceptibility as map_susceptibility
from lsscloud.workflow.pipeline import run_pipeline as run_pipeline
from lsscloud.workflow.routing import route_flow as route_flow
from lsscloud.workflow.runs import Run as Run, open_run as open_run
from lsscloud.workflow.studying import study as study
from lsscloud.workflow.summarizing import summarize as summarize
from lsscloud.workflow.terrain import terrain_variables as terrain_variables
from lsscloud.workflow.training import train as train

__version__: str
