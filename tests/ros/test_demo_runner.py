"""The node that runs a demo."""

import rclpy
from std_srvs.srv import Trigger

from askwise_nodes.demo.runner import Runner


def test_a_query_whose_reply_is_lost_is_asked_again(tmp_path):
    rclpy.init(args=[])
    try:
        runner, asked = Runner(tmp_path), []

        def count(request, _):
            asked.append(request)
            return Trigger.Response(message=str(len(asked)))

        service = runner.create_service(Trigger, "count", count)
        send = service.send_response
        service.send_response = lambda *reply: len(asked) > 1 and send(*reply)
        client = runner.create_client(Trigger, "count")
        runner.until(client.service_is_ready)
        assert runner.query(client, Trigger.Request()).message == "2"
        runner.destroy_node()
    finally:
        rclpy.shutdown()
