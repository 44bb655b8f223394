from stepmesh.v1 import graph_pb2 as pb


def chain(name, *nodes, channels=("input", "output"), linked=True, **options):
    """A graph of nodes that are hosted by name, with a channel `log` that appends."""
    spec = pb.GraphSpec(name=name, channels=[pb.ChannelSpec(name=channel) for channel in channels])
    spec.channels.add(name="log", reducer=pb.REDUCER_APPEND)
    spec.nodes.add(name="__start__", edges=nodes[:1])
    for i, node in enumerate(nodes):
        spec.nodes.add(name=node, hosted_by_name=True, edges=nodes[i + 1 : i + 2] if linked else [], **options)
    return spec
