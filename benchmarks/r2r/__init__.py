"""`make r2r`: the reference follower and ENCP on real R2R and REVERIE."""
