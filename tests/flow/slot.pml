/*
 * A model of one slot of a ring, for spin. Each statement is one load or store of a shared word, in
 * the order of src/flow/slot.c, grains.c and epoch.c. Memory is sequentially consistent here; the
 * code gets that order from release stores, acquire loads and the fences in layout.h.
 *
 * The slot holds index 1 and then, a lap later, index 2. A grain has two slices. A slice's content
 * is a number that names its key and version, or TORN while it is being written.
 *
 * A writer and the network take turns under the ring's lock. One reader runs beside them: with
 * -DSDK_READER it is one on the MXL SDK, and otherwise one that begins and validates. Each other
 * macro that is tested below puts one fault in, which slot.sh expects spin to find.
 */
#ifndef CALLS
#define CALLS 3 /* that the writer and the network make between them */
#endif
#define TOTAL 2
#define TORN 255
#define CONTENT(epoch, index, version) ((epoch) * 16 + (index) * 4 + (version))
#define KEY_OF(content) ((content) / 4 * 4)
#define OWN_EPOCH 3

/* Shared memory. */
byte head, index, valid, generation, own_index, own_epoch;
bool invalid, gap;
byte payload[TOTAL] = TORN;

/* What the ring's lock guards: `filler`, `key` and `arrived`. */
mtype = {WRITER, CLAIMED, LANDED};
mtype filler = WRITER;
byte key_epoch, key_index;
bool received[TOTAL], unverified[TOTAL];

#define GOOD(slice) (received[slice] && !unverified[slice])
#define ARRIVED (GOOD(0) -> (GOOD(1) -> 2 : 1) : 0)

/* ---- slot.c ---- */

inline slot_show(new_invalid, new_valid, new_gap)
{
#ifndef FLAG_AFTER_COUNT
    if :: new_invalid -> invalid = true :: else fi;
#endif
    gap = new_gap;
    valid = new_valid;
    invalid = new_invalid
}

inline publish(flag, slices, is_lost)
{
    takes_back = slices < valid;
    slot_show(flag, slices, is_lost);
#ifndef NO_GENERATION_ON_TAKING_BACK
    if :: takes_back -> generation++ :: else fi;
#endif
    takes_back = false
}

inline slot_reset(reset_epoch, reset_index)
{
#if defined(GENERATION_BEFORE_CLEARING)
    generation++;
    slot_show(false, 0, false);
#elif defined(NO_CLEARING)
    generation++;
#elif defined(NO_GENERATION_ON_RESET)
    slot_show(false, 0, false);
#else
    slot_show(false, 0, false);
    generation++;
#endif
    own_epoch = reset_epoch;
    own_index = reset_index;
    index = reset_index;
    filler = WRITER
}

inline slot_publish_arrived()
{
    d_step { arrived = ARRIVED; lost = unverified[0] || unverified[1] };
    publish(false, arrived, lost);
    d_step { arrived = 0; lost = false }
}

inline slot_claim(claimed_epoch, claimed_index)
{
    if
    :: filler != WRITER && key_epoch == claimed_epoch && key_index == claimed_index
    :: else ->
        slot_reset(claimed_epoch, claimed_index);
        d_step {
            filler = CLAIMED; key_epoch = claimed_epoch; key_index = claimed_index;
            received[0] = false; received[1] = false; unverified[0] = false; unverified[1] = false
        }
    fi
}

inline store_slice(stored, bytes)
{
    payload[stored] = TORN;
    payload[stored] = bytes
}

inline slot_copy(copied, content)
{
    if
    :: received[copied] && payload[copied] == content
    :: received[copied] && payload[copied] != content ->
        if
        :: unverified[copied]
        :: else -> d_step { received[copied] = false; received[1] = false }
        fi;
#ifndef COPY_WITHOUT_HIDING
        if :: head == key_index -> slot_publish_arrived() :: else fi;
#endif
        store_slice(copied, content)
    :: !received[copied] -> store_slice(copied, content)
    fi
}

inline slot_land(landed, is_good)
{
    d_step { received[landed] = true; unverified[landed] = !is_good; filler = LANDED };
    if :: head == key_index -> slot_publish_arrived() :: else fi
}

/* ---- Those who fill the slot ---- */

inline raise_head(goal)
{
    if :: head < goal -> head = goal :: else fi
}

/* Opens a grain, fills its next slice or flags it, and commits. */
inline writer()
{
    if :: index == at && own_epoch == OWN_EPOCH && head == at :: else -> slot_reset(OWN_EPOCH, at) fi;
    if
    :: valid < TOTAL ->
        slice = valid;
        store_slice(slice, CONTENT(OWN_EPOCH, at, 0));
#ifdef COUNT_BEFORE_HEAD
        publish(false, slice + 1, false);
        raise_head(at)
#else
        raise_head(at);
        publish(false, slice + 1, false)
#endif
    :: raise_head(at); publish(true, TOTAL, false)
    fi
}

/* Brings a slice of either of two sources: good, changed since it last came, or not committed. */
inline network()
{
    if :: epoch = 1 :: epoch = 2 fi;
    if :: slice = 0 :: slice = 1 fi;
    slot_claim(epoch, at);
    if
    :: slot_copy(slice, CONTENT(epoch, at, 0)); slot_land(slice, true)
    :: slice == 0 -> slot_copy(slice, CONTENT(epoch, at, 1)); slot_land(slice, true)
    :: slot_copy(slice, TORN); slot_land(slice, false)
    fi;
    /* The mirror's program commits now, or leaves that for later. */
    if :: head < at -> head = at; slot_publish_arrived() :: true fi
}

active proctype fill()
{
    byte calls, at = 1, epoch, slice, arrived;
    bool takes_back, lost;

    do
    :: calls < CALLS ->
        if :: at = 2 :: true fi;
        if
        :: filler == WRITER || key_index < at -> writer()
        :: network()
        fi;
        d_step { calls++; epoch = 0; slice = 0 }
    :: else -> break
    od
}

/* ---- Readers ---- */

#ifdef SDK_READER

/*
 * The SDK's library cannot check a read afterwards. What Weft owes it is that, at every instant,
 * the slices that a slot counts are those of the index that the head implies.
 */
active proctype read()
{
end:
    atomic {
        valid > 0 && !invalid &&
            !(head == index && payload[0] != TORN && payload[0] / 4 % 4 == head &&
              (valid == 1 || KEY_OF(payload[1]) == KEY_OF(payload[0]))) ->
        assert(false)
    }
}

#else

/* Where the code tries again, this reader stops for good: to retry is only to begin later. */
#define give_up_unless(condition) if :: condition :: else -> goto done fi

/* weft_ring_read_begin(), with slot_read() inside it. */
inline begin(view_generation, view_valid, view_invalid, view_epoch)
{
    give_up_unless(wanted <= head);
    view_generation = generation;
    give_up_unless(index == wanted);
    view_invalid = invalid;
    view_valid = valid;
    view_epoch = own_epoch;
    give_up_unless(view_invalid == invalid);
    give_up_unless(index == wanted);
    give_up_unless(view_generation == generation);
    give_up_unless(head <= wanted)
}

active proctype read()
{
    byte wanted, first_generation, count, epoch, later_generation, later_count, later_epoch;
    bool is_invalid;
    bool is_right;

    if :: wanted = 1 :: wanted = 2 fi;
    begin(first_generation, count, is_invalid, epoch);
    give_up_unless(count > 0 && !is_invalid);
    is_right = KEY_OF(payload[0]) == CONTENT(epoch, wanted, 0);
    is_right = is_right && (count < TOTAL || KEY_OF(payload[1]) == CONTENT(epoch, wanted, 0));
    /* A right copy breaks nothing, whatever the validation says. */
    give_up_unless(!is_right);
    begin(later_generation, later_count, is_invalid, later_epoch);
#ifndef VALIDATE_WITHOUT_GENERATION
    give_up_unless(later_generation == first_generation);
#endif
    give_up_unless(later_count >= count);
    assert(is_right);
done:
    atomic {
        wanted = 0; first_generation = 0; count = 0; epoch = 0; is_invalid = false;
        later_generation = 0; later_count = 0; later_epoch = 0; is_right = false
    }
}

#endif
