from fjperf._core.tile cimport Tile

# The positions of INPUTS.
cdef enum:
    SERVICE_TIMES
    POPULATION
    THINK_TIME
    BRANCHES
    SERVERS
    VISITS
    WIDTH
    WIDEST
    MEAN_WIDTH
    MEAN_SQUARE_WIDTH
    HARMONIC
    DELAYS
    RATIOS
    OWNERS


cdef struct Stations:
    Py_ssize_t count
    # A row per station.
    double* demand          # D: time per cycle on one device, or on one of the servers
    double* shape           # h: a lone job stays h D
    double* scale           # D over the service time
    double* relief          # the refined equation's two coefficients
    double* relief_slope
    double* widest          # the most sub-tasks of a job
    # A number per station.
    double* forks           # 1 if a job can split there in any lane
    double* most_servers
    bint any_forks, any_servers
    # One row each.
    double* think           # Z, with the delay stations
    double* load            # L, the sum of h D
    double* bottleneck      # the largest D


cdef int read_stations(Tile* tile, Stations* stations) except -1 nogil


cdef inline void relief_coefficients(
    double harmonic, double overlap, double* relief, double* relief_slope
) noexcept nogil:
    """How much less than Varki's h a fork costs once it has a queue; the constants are fitted.

    `harmonic` is the mean of the slowest sub-task, in service times. `overlap` is the chance that
    a job which uses one device also uses a given other, over the chance that it uses the first.
    """
    cdef double strength = overlap * (harmonic - 1), spread = max(0.0, 1 - 1.5 / harmonic)
    relief[0] = strength * (0.25 + spread / 8)
    relief_slope[0] = strength * 0.47 * spread - relief[0]


cdef inline double refined_factor(
    double queue, double shape, double relief, double relief_slope, double per_job
) noexcept nogil:
    """Residence time over demand for a job that finds `queue` of the 1/`per_job` other jobs."""
    return shape + queue - queue * (relief + relief_slope * per_job * queue) / (queue + 0.5 * shape)
