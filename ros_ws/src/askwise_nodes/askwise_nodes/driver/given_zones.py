"""The zones that people give the driver."""

from collections.abc import Callable
from pathlib import Path

from askwise_msgs.srv import SetZone
from rclpy.node import Node

from askwise import InputError
from askwise_nodes.driver.status import StatusOutlet
from askwise_nodes.plumbing.surroundings import zone_from_message
from askwise_robot.control.senses import Senses
from askwise_robot.mapping.kept_zones import KeptZones


class GivenZones:
    """Serves `set_zone`, and keeps the keep-out zones in the `journal` folder. `changed` is called after a change."""

    def __init__(
        self, node: Node, senses: Senses, journal: str, status: StatusOutlet, changed: Callable[[], None]
    ) -> None:
        self._senses = senses
        self._status = status
        self._changed = changed
        path = Path(journal, "zones", node.get_namespace().strip("/"), "zones.json").absolute()
        self._kept = KeptZones(senses.zones, path) if journal else None
        node.create_service(SetZone, "set_zone", self._on_call)

    def update(self) -> None:
        """Call it several times a second."""
        senses = self._senses
        if self._kept and senses.odometer:
            self._kept.update(senses.frame, senses.odometer.raw)
        self._status.update(zones_unconfirmed=senses.zones.doubt, zones_unsaved=self._why_unsaved())

    def _why_unsaved(self) -> str:
        if self._kept:
            return self._kept.fault
        drawn = any(zone.is_drawn_keep_out for _, zone in self._senses.zones)
        return "the driver has no folder to keep them in. Set its parameter 'journal'" if drawn else ""

    def _on_call(self, call: SetZone.Request, reply: SetZone.Response) -> SetZone.Response:
        try:
            if not call.zone.id:
                raise InputError("a zone needs an id.")
            if not call.remove:
                self._senses.zones.put(call.zone.id, zone_from_message(call.zone))
            elif not self._senses.zones.remove(call.zone.id):
                raise InputError(f"there is no zone {call.zone.id!r}.")
        except InputError as error:
            reply.reason = str(error)
        reply.accepted = not reply.reason
        self.update()
        self._changed()
        return reply
