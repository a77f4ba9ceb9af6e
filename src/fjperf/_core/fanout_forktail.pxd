from fjperf._core.fanout_model cimport Model

cdef int fit_tasks(const Model* model, double* shape, double* scale) except -1 nogil
