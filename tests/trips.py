"""Short ways to step a trip machine by hand."""

from askwise_robot.trip.commands import Reset
from askwise_robot.trip.machine import TripMachine
from askwise_robot.trip.settings import TripSettings


def begun(state=None, gate=None, **settings):
    machine = TripMachine("Go.", gate, TripSettings(**settings))
    ready(machine, state)
    return machine


def ready(machine, state=None):
    assert isinstance(machine.command, Reset)
    machine.policy_ready(machine.command.id, state)


def decide(machine, observation, inference):
    """Gives the step that is then in hand."""
    observation_id = machine.command.id
    machine.observed(observation_id, observation)
    machine.scored(observation_id, inference)
    return machine.step


def moved(machine, how="arrived", message=""):
    machine.moved(machine.step.observation_id, how, message)


def look_again(machine):
    """As when the robot is pushed while it asks, or just as it sets off."""
    observation_id = machine.step.observation_id
    machine.displaced(observation_id)
    machine.moved(observation_id, "refused")


def policy_state(machine, observation):
    """The state that the policy would be given next."""
    twin = machine.fork()
    twin.observed(twin.command.id, observation)
    return twin.command.state
