import com.android.ddmlib.AllocationInfo;
import com.android.ddmlib.AndroidDebugBridge;
import com.android.ddmlib.Client;
import com.android.ddmlib.ClientData;
import com.android.ddmlib.HeapSegment;
import com.android.ddmlib.IDevice;
import com.android.ddmlib.ThreadInfo;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.Function;
import java.util.stream.Collectors;

/** Drives ddmlib as DDMS does: reads "VIEW PID [ARGUMENT]" lines, and prints each view as JSON. */
public class Views {
    private static final BlockingQueue<Integer> changes = new LinkedBlockingQueue<>();
    private static AndroidDebugBridge bridge;

    public static void main(String[] arguments) throws Exception {
        AndroidDebugBridge.init(true);
        AndroidDebugBridge.addClientChangeListener((client, change) -> changes.add(change));
        bridge = AndroidDebugBridge.createBridge();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = (line + " 0 0").split(" ");
            Client client = null;
            for (Client candidate : clients()) {
                if (words[1].equals("" + candidate.getClientData().getPid())) client = candidate;
            }
            changes.clear();
            System.out.println("=" + json(view(words[0], client, words[2])));
        }
        System.exit(0);
    }

    private static Object view(String name, Client client, String argument) throws Exception {
        return switch (name) {
            case "devices" -> Arrays.stream(bridge.getDevices()).map(Views::describe).toList();
            case "clients" -> clients().stream().map(Views::describe).toList();
            case "threads" -> threads(client);
            case "states" -> states(client);
            case "stack" -> stack(client, Integer.parseInt(argument));
            case "heap" -> heap(client);
            case "native" -> nativeHeap(client);
            case "track" -> track(client);
            case "allocations" -> allocations(client);
            case "hprof" -> hprof(client, Path.of(argument));
            default -> throw new IllegalArgumentException(name);
        };
    }

    private static List<Client> clients() {
        return Arrays.stream(bridge.getDevices())
                .flatMap(device -> Arrays.stream(device.getClients()))
                .filter(client -> client.getClientData().getClientDescription() != null)
                .toList();
    }

    private static void await(int change) throws InterruptedException {
        while ((changes.take() & change) == 0) continue;
    }

    /** For the data that ddmlib drops as soon as its listeners have returned. */
    private static <T> BlockingQueue<T> collect(int wanted, Function<ClientData, T> read) {
        BlockingQueue<T> values = new LinkedBlockingQueue<>();
        AndroidDebugBridge.addClientChangeListener((client, change) -> {
            if (change == wanted) values.add(read.apply(client.getClientData()));
        });
        return values;
    }

    private static Object describe(IDevice device) {
        return row(device.getSerialNumber(), device.getProperty("ro.product.model"));
    }

    private static Object describe(Client client) {
        ClientData data = client.getClientData();
        return row(data.getPid(), data.getClientDescription(), data.getAbi(),
                data.hasFeature(ClientData.FEATURE_HPROF_STREAMING), client.getDebuggerListenPort());
    }

    /** What the events alone have told ddmlib. */
    private static Object threads(Client client) {
        if (!client.isThreadUpdateEnabled()) client.setThreadUpdateEnabled(true);
        return Arrays.stream(client.getClientData().getThreads())
                .map(thread -> row(thread.getThreadId(), thread.getThreadName()))
                .toList();
    }

    /** Asks for new states and shows the latest: ddmlib may drop a request, so callers poll. */
    private static Object states(Client client) {
        client.requestThreadUpdate();
        return Arrays.stream(client.getClientData().getThreads())
                .map(thread -> row(thread.getThreadId(), thread.getTid(), thread.getStatus(),
                        thread.getUtime() + thread.getStime()))
                .toList();
    }

    private static Object stack(Client client, int id) throws InterruptedException {
        client.requestThreadStackTrace(id);
        await(Client.CHANGE_THREAD_STACKTRACE);
        for (ThreadInfo thread : client.getClientData().getThreads()) {
            if (thread.getThreadId() == id) return frames(thread.getStackTrace());
        }
        return null;
    }

    private static Object frames(StackTraceElement[] frames) {
        return Arrays.stream(frames)
                .map(frame -> row(frame.getClassName(), frame.getMethodName(), frame.getFileName(),
                        frame.getLineNumber()))
                .toList();
    }

    private static Object heap(Client client) throws InterruptedException {
        ClientData data = client.getClientData();
        data.getVmHeapData().clearHeapData();
        client.setHeapUpdateEnabled(true);
        client.executeGarbageCollector();
        while (!data.getVmHeapData().isHeapDataComplete()) await(Client.CHANGE_HEAP_DATA);

        List<Object> stretches = new ArrayList<>();
        for (HeapSegment segment : data.getVmHeapData().getHeapSegments()) {
            long address = segment.getStartAddress();
            HeapSegment.HeapSegmentElement element = new HeapSegment.HeapSegmentElement();
            while (segment.getNextElement(element) != null) {
                stretches.add(row(address, element.getLength(), element.getSolidity(),
                        element.getKind()));
                address += element.getLength();
            }
            if (address != segment.getEndAddress()) throw new IllegalStateException("" + segment);
        }
        ClientData.HeapInfo info = data.getVmHeapInfo(1);
        return row(info.bytesAllocated, info.objectsAllocated, stretches);
    }

    private static Object nativeHeap(Client client) throws InterruptedException {
        client.requestNativeHeapInformation();
        await(Client.CHANGE_NATIVE_HEAP_DATA);
        ClientData data = client.getClientData();
        return row(data.getTotalNativeMemory(),
                data.getMappedNativeLibraries().stream()
                        .map(map -> row(map.getLibraryName(), map.getStartAddress(),
                                map.getEndAddress()))
                        .toList(),
                data.getNativeAllocationList().stream()
                        .map(group -> row(group.getSize(), group.getAllocationCount(),
                                group.getStackCallAddresses()))
                        .toList());
    }

    private static Object track(Client client) throws InterruptedException {
        client.enableAllocationTracker(true);
        client.requestAllocationStatus();
        while (client.getClientData().getAllocationStatus()
                != ClientData.AllocationTrackingStatus.ON) {
            await(Client.CHANGE_HEAP_ALLOCATION_STATUS);
        }
        return true;
    }

    private static Object allocations(Client client) throws InterruptedException {
        BlockingQueue<AllocationInfo[]> lists =
                collect(Client.CHANGE_HEAP_ALLOCATIONS, ClientData::getAllocations);
        client.requestAllocationDetails();
        List<Object> rows = new ArrayList<>();
        for (AllocationInfo record : lists.take()) {
            rows.add(row(record.getSize(), record.getThreadId(), record.getAllocatedClass(),
                    frames(record.getStackTrace())));
        }
        return rows;
    }

    private static Object hprof(Client client, Path file) throws Exception {
        BlockingQueue<byte[]> dumps = collect(Client.CHANGE_HPROF,
                data -> data.getHprofData() == null ? new byte[0] : data.getHprofData().data);
        client.dumpHprof();
        return Files.size(Files.write(file, dumps.take()));
    }

    private static List<Object> row(Object... values) {
        return Arrays.asList(values);
    }

    private static String json(Object value) {
        if (value instanceof List<?> list) {
            return list.stream().map(Views::json).collect(Collectors.joining(",", "[", "]"));
        }
        if (value instanceof String text) {
            return text.chars().mapToObj(unit -> String.format("\\u%04x", unit))
                    .collect(Collectors.joining("", "\"", "\""));
        }
        return String.valueOf(value);
    }
}
