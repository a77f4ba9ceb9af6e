from fjperf._core.tile cimport Tile


cdef struct Clusters:
    double count, jobs                # d clusters of k jobs each
    double delay, medium, node        # Z, the shared queue's demand D, and a cluster's own, y


cdef double clustered_cycle(Tile* tile, const Clusters* model) except -1 nogil
