"""The graph world: an agent hops between viewpoints, as in R2R and REVERIE."""
