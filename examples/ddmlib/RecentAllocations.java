import com.android.ddmlib.AllocationInfo;
import com.android.ddmlib.AndroidDebugBridge;
import com.android.ddmlib.Client;
import com.android.ddmlib.IDevice;
import java.util.Arrays;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/**
 * A minimal ddmlib client: records a process for a second and prints its latest allocations.
 *
 * <pre>
 * heapwire adb &amp;
 * adb connect 127.0.0.1:6520
 * tools=/usr/share/java/com.android.tools
 * java -cp $tools.ddms.ddmlib.jar:$tools.common.jar:/usr/share/java/guava.jar \
 *     RecentAllocations.java PID
 * </pre>
 */
public class RecentAllocations {
    public static void main(String[] arguments) throws InterruptedException {
        if (arguments.length != 1) fail("give the id of a watched process");
        BlockingQueue<AllocationInfo[]> answers = new LinkedBlockingQueue<>();
        AndroidDebugBridge.init(true);
        AndroidDebugBridge.addClientChangeListener((client, change) -> {
            // ddmlib drops the records as soon as its listeners have returned.
            if (change == Client.CHANGE_HEAP_ALLOCATIONS) {
                answers.add(client.getClientData().getAllocations());
            }
        });
        Client client = find(AndroidDebugBridge.createBridge(), arguments[0]);

        client.enableAllocationTracker(true);
        Thread.sleep(1000);
        client.requestAllocationDetails();
        client.enableAllocationTracker(false);
        AllocationInfo[] allocations = answers.poll(30, TimeUnit.SECONDS);
        if (allocations == null) fail("the process did not answer");

        System.out.printf("%s: %d allocations%n",
                client.getClientData().getClientDescription(), allocations.length);
        Arrays.stream(allocations).limit(10).forEach(allocation ->
                System.out.printf("%8d bytes at %s%n",
                        allocation.getSize(), allocation.getAllocationSite()));
        System.exit(0); // ddmlib's threads would keep the JVM alive
    }

    /** ddmlib connects to every process by itself, and knows its name once it has answered. */
    private static Client find(AndroidDebugBridge bridge, String pid) throws InterruptedException {
        for (int tries = 0; tries < 600; tries++, Thread.sleep(50)) {
            for (IDevice device : bridge.getDevices()) {
                for (Client client : device.getClients()) {
                    if (pid.equals(Integer.toString(client.getClientData().getPid()))
                            && client.getClientData().getClientDescription() != null) {
                        return client;
                    }
                }
            }
        }
        fail("adb does not list process " + pid);
        return null;
    }

    private static void fail(String reason) {
        System.err.println(reason);
        System.exit(1);
    }
}
