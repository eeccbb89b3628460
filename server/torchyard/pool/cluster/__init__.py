"""Engines on a Ray cluster.

Each GPU, or each node where there are none, gets one actor, which holds a `LocalPool`. So engines are forked,
confined, metered and given turns exactly as on one machine, and an actor only passes their bytes along.

    pool.RayPool -> link.Link (in the server) ~ Ray ~ actor.EngineActor -> LocalPool -> engines

Only `nodes` imports Ray.
"""
