"""The deliveries. Adding one takes a file beside these and an entry here."""

from .base import Delivery
from .cloud_init import CloudInit
from .ignition import Ignition
from .ssh import Ssh

DELIVERIES: dict[str, Delivery] = {delivery.name: delivery for delivery in (Ssh(), CloudInit(), Ignition())}
