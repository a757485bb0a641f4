#include "model/gauges.h"

void pl_gauges_free(pl_gauges *gauges) {
    PL_EACH (device, gauges)
        pl_array_free(&device->readings);
    pl_array_free(gauges);
}

const pl_monitored *pl_monitored_device(const pl_gauges *gauges, const char *identity) {
    PL_EACH (device, gauges)
        if (identity && strcmp(device->identity, identity) == 0 && device->readings.count)
            return device;
    return NULL;
}

size_t pl_reading_after(const pl_monitored *device, uint64_t time) {
    return PL_FIRST_WHERE(i, device->readings.count, device->readings.items[i].time > time);
}

pl_gauge_summary pl_summarise_gauge(const pl_monitored *device, uint32_t pid, pl_gauge gauge) {
    double sum = 0, length = 0;
    uint64_t highest = 0, previous = 0;
    PL_EACH (reading, &device->readings) {
        if (reading->pid != pid || reading->values[gauge] == PL_UNREAD)
            continue;
        double weight = 1 + (double)(previous ? reading->time - previous : reading->span_ns);
        previous = reading->time;
        sum += weight * (double)reading->values[gauge];
        length += weight;
        highest = PL_MAX(highest, reading->values[gauge]);
    }
    if (length == 0)
        return (pl_gauge_summary){PL_UNREAD, PL_UNREAD};
    return (pl_gauge_summary){(uint64_t)PL_MIN(sum / length + 0.5, 1e19), highest};
}
